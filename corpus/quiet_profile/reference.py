import jax

HOST_LEVEL = 0


@jax.jit
def update(x):
    return x + 1


options = jax.profiler.ProfileOptions()
options.host_tracer_level = HOST_LEVEL
with jax.profiler.trace("traces", profiler_options=options):
    print(update(1.0))
