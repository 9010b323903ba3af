"""The ways to take a run forward: a window of the fused loop, a batch for an evaluator, or trials for workers."""
