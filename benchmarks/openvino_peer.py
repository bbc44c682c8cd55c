"""OpenVINO GenAI on the job that generation.py sends on standard input, in fp32 throughout.

This runs in an environment of its own, with openvino-genai and optimum-intel and no torchvision:

    optimum-cli export openvino -m MODEL --task text-generation-with-past --weight-format fp32 DIR
"""

import json
import sys
import time

import numpy as np
import openvino
import openvino_genai as genai


def main(folder, step_tokens, lookup):
    job = json.load(sys.stdin)
    scheduler = genai.SchedulerConfig()
    scheduler.cache_size, scheduler.enable_prefix_caching = 4, True
    scheduler.max_num_batched_tokens = int(step_tokens)
    properties = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
    greedy = genai.GenerationConfig(max_new_tokens=2, stop_token_ids=set(job["stop_ids"]))
    if int(lookup):
        properties["prompt_lookup"] = True
        greedy.num_assistant_tokens, greedy.max_ngram_size = int(lookup), 3
    pipeline = genai.ContinuousBatchingPipeline(folder, scheduler, "CPU", properties)
    pipeline.generate([openvino.Tensor(np.array([[1, 2]]))], [greedy])
    greedy.max_new_tokens = job["max_new_tokens"]
    prompts = [openvino.Tensor(np.array([prompt])) for prompt in job["prompts"]]
    started, used = time.perf_counter(), time.process_time()
    results = pipeline.generate(prompts, [greedy] * len(prompts))
    seconds, used = time.perf_counter() - started, time.process_time() - used
    replies = [result.m_generation_ids[0] for result in results]
    print(json.dumps({"seconds": seconds, "cores": used / seconds, "replies": replies}))


if __name__ == "__main__":
    main(*sys.argv[1:])
