"""How good a model is: on benchmark files, and on text that was kept out of its training."""

from w2vcore.evaluation.benchmarks import compare, evaluate
from w2vcore.evaluation.params import Benchmark, EvaluationParams, Score

__all__ = ["Benchmark", "EvaluationParams", "Score", "compare", "evaluate"]
