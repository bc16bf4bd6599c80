"""What the name of a range says about it."""

import re

WARM_UP = r"(?i)warm[-_ ]?up"
_STEP_WORDS = {"step", "timestep", "iter", "iteration", "batch", "minibatch", "frame"}
_GROUP_WORDS = {"epoch", "epochs", "loop", "steps", "timesteps", "iters", "iterations", "batches", "frames"}
_LAYER_WORDS = {"layer", "layers", "block", "blocks"}
_PART_WORDS = _LAYER_WORDS | {"forward", "backward", "fwd", "bwd", "optimizer", "optim", "micro", "norm"}


def _words(name: str) -> set[str]:
    """`ProfilerStep#3` and `train_step` each hold the word `step`."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def names_a_part(name: str) -> bool:
    """Whether it names a piece of a step, as `backward` and `optimizer step` do."""
    return not _words(name).isdisjoint(_PART_WORDS)


def names_a_step(name: str) -> bool:
    return not _words(name).isdisjoint(_STEP_WORDS) and not names_a_part(name)


def names_many_steps(name: str) -> bool:
    """Whether it names a group of steps, as `epoch 3` does and `epoch 3 step 7` does not."""
    return not _words(name).isdisjoint(_GROUP_WORDS) and not names_a_step(name)


def names_a_request(name: str) -> bool:
    return re.search("req|infer|serv|quer|predict", name, re.I) is not None


def names_a_warm_up(name: str) -> bool:
    return re.search(WARM_UP, name) is not None


def names_a_layer(label: str) -> bool:
    """Whether a family's label, with # for the numbers that vary, is that of a model's numbered layers."""
    return "#" in label and not _words(label).isdisjoint(_LAYER_WORDS)


def unit_named(name: str) -> str:
    """Whether ranges of this name are steps, batches or, by default, requests."""
    if re.search("step|iter|epoch|forward", name, re.I):
        return "step"
    return "batch" if re.search("batch", name, re.I) and not re.search("req", name, re.I) else "request"
