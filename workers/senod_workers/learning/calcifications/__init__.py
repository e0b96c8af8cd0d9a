"""Train, evaluate and adapt the calcification detector.

`training` has the commands that train and evaluate. It turns marked images into `examples`, adds `altered_copies` with
the drawings of `simulation/`, and deals the patients into `folds`. `fitting/` then fits the model, and `evaluation/`
measures it. Both use `scored_images`, which runs a model on an example. `adaptation/` fine-tunes a finished model.
"""

__all__ = [
    "adaptation",
    "altered_copies",
    "evaluation",
    "examples",
    "fitting",
    "folds",
    "scored_images",
    "simulation",
    "training",
]
