import jax


def until_balanced(logits):
    return jax.lax.while_loop(lambda plan: plan > 1, lambda plan: plan / 2, logits)


jax.grad(until_balanced)(1.0)
