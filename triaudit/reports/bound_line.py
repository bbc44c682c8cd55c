"""What `triaudit bound` would say of an audit's row, in one line."""

from triaudit.bounds.assess import assess
from triaudit.bounds.audited import row_claim
from triaudit.gates.policy import Policy
from triaudit.gates.result import RowResult


def bound_line(row: RowResult, policy: Policy) -> str:
    claim = row_claim(row, policy, closed_pool=True)
    result = assess(claim, claim.source)
    lower, upper = f"{float(result.lower):.1%}", f"{float(result.upper):.1%}"
    sample = "this attacker" if row.effort.budget else "this pool"
    return (
        f"Bound on the {claim.quantity}: {lower} to {upper} for {sample} alone (tolerance"
        f" {result.decision}); for attacks in general, at least {lower} and no upper bound."
    )
