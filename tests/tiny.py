"""Tiny random models, with a byte-level tokenizer made on the spot."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}<|eot|>{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)
SPECIAL = ["<s>", "</s>", "<|eot|>"]
_MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 16}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}
_FAMILIES = {
    "deepseek_v2": _EXPERTS
    | {"n_routed_experts": 4, "first_k_dense_replace": 1, "num_key_value_heads": 4}
    | {"kv_lora_rank": 16, "q_lora_rank": None, "head_dim": 8}
    | {"qk_rope_head_dim": 8, "qk_nope_head_dim": 12, "v_head_dim": 16},
    "falcon_h1": _MAMBA | {"mamba_d_ssm": 128},
    "gpt_oss": {"num_local_experts": 4, "num_experts_per_tok": 2},
    "granitemoehybrid": _MAMBA
    | {"num_local_experts": 0, "shared_intermediate_size": 64, "position_embedding_type": "rope"},
    "llama4_text": {"num_local_experts": 2, "intermediate_size_mlp": 64},
    "qwen2_moe": _EXPERTS | {"num_experts": 4, "shared_expert_intermediate_size": 32},
    "qwen3_moe": _EXPERTS | {"num_experts": 4},
}


def tiny_tokenizer(template=CHAT_TEMPLATE):
    """One token a byte. Like Llama's, it puts BOS before whatever it encodes."""
    vocabulary = [*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({token: n for n, token in enumerate(vocabulary)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer.add_special_tokens(SPECIAL)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<s>",
        eos_token="</s>",
        chat_template=template,
        clean_up_tokenization_spaces=True,
    )


def tiny_model(architecture="llama", seed=0, **settings):
    sizes = {
        "vocab_size": 259,
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 4096,
        "initializer_range": 0.2,  # large enough that a reply depends on all of its prompt
        "bos_token_id": 0,
        "eos_token_id": 1,
        "pad_token_id": None,
    }
    if architecture not in ("gpt2", "gpt_bigcode", "bloom"):
        sizes |= {"intermediate_size": 128}
    if architecture not in ("gpt2", "gpt_bigcode", "bloom", "gpt_neox"):
        sizes |= {"num_key_value_heads": 2, "head_dim": 16}
    sizes |= _FAMILIES.get(architecture, {})
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(architecture, **sizes | settings)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def save_tiny(folder, architecture="llama", seed=0, template=CHAT_TEMPLATE, **settings):
    tiny_model(architecture, seed, **settings).save_pretrained(folder)
    tiny_tokenizer(template).save_pretrained(folder)
    return str(folder)
