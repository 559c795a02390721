"""Ways to train with JAX: `python jax_trainings.py NAME [fault]`.

Each is deterministic. With "fault", one value is disturbed in one step.
"""

import functools
import hashlib
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax

FAULTY = sys.argv[2:] == ["fault"]
STEPS = range(1, 6)


def batch(step):
    return np.random.default_rng(step).normal(size=(6, 4)).astype("float32") + (
        FAULTY and step == 3
    )


def initial():
    return {"w": jnp.full((4, 2), 0.5), "b": jnp.zeros(2)}


def loss_of(params, x):
    return jnp.mean(jnp.tanh(x @ params["w"] + params["b"]) ** 2)


def show(tree):
    values = [np.asarray(leaf).tolist() for leaf in jax.tree_util.tree_leaves(tree)]
    print("digest", hashlib.sha256(repr(values).encode()).hexdigest())


def donated():
    tx = optax.adam(0.1)

    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def train_step(params, opt_state, x):
        loss, grads = jax.value_and_grad(loss_of)(params, x)
        updates, opt_state = tx.update(grads, opt_state)
        return optax.apply_updates(params, updates), opt_state, loss

    params = initial()
    opt_state = tx.init(params)
    for step in STEPS:
        params, opt_state, _ = train_step(params, opt_state, batch(step))
    show(params)


def last_update_then_dropped():
    """Large enough that the frame of `update` is let go."""

    @jax.tree_util.register_pytree_node_class
    class Model:
        def __init__(self, w):
            self.w = jnp.asarray(w)

        def tree_flatten(self):
            return (self.w,), None

        @classmethod
        def tree_unflatten(cls, _, leaves):
            return cls(*leaves)

    def update(model, step):
        gradient = jax.grad(lambda model: jnp.sum(model.w**2))(model)
        return Model(model.w - 0.1 * gradient.w + (FAULTY and step == 5))

    model = Model(jnp.ones(100_000))
    for step in STEPS:
        model = update(model, step)
    model = float(model.w.sum())
    show(model)


def eager():
    params = initial()
    for step in STEPS:
        grads = jax.grad(loss_of)(params, batch(step))
        params = {name: params[name] - 0.1 * grads[name] for name in params}
    show(params)


def separate_update():
    tx = optax.sgd(0.1, momentum=0.9)
    gradient = jax.jit(jax.value_and_grad(loss_of))

    @functools.partial(jax.jit, donate_argnums=(0, 2))
    def update(params, opt_state, grads):
        updates, opt_state = tx.update(grads, opt_state)
        return optax.apply_updates(params, updates), opt_state

    params = initial()
    opt_state = tx.init(params)
    for step in STEPS:
        parts = [gradient(params, x)[1] for x in (batch(0), batch(step))]
        params, opt_state = update(params, opt_state, parts[1])
    show(params)


def ahead_of_time():
    def train_step(params, x):
        return jax.tree_util.tree_map(
            lambda p, g: p - 0.1 * g, params, jax.grad(loss_of)(params, x)
        )

    params = initial()
    executable = jax.jit(train_step).lower(params, batch(0)).compile()
    for step in STEPS:
        params = executable(params, batch(step))
    show(params)


def with_a_teacher():
    @jax.jit
    def train_step(teacher, student, x):
        grads = jax.grad(lambda p: (loss_of(p, x) - loss_of(teacher, 2 * x)) ** 2)(student)
        return jax.tree_util.tree_map(lambda p, g: p - 0.1 * g, student, grads)

    teacher, student = initial(), initial()
    for step in STEPS:
        student = train_step(teacher, student, batch(step))
    show(student)


def scanned():
    def train_step(params, x):
        loss, grads = jax.value_and_grad(loss_of)(params, x)
        return jax.tree_util.tree_map(lambda p, g: p - 0.1 * g, params, grads), loss

    params, _ = jax.lax.scan(train_step, initial(), np.stack([batch(step) for step in STEPS]))
    show(params)


def edit_after_training():
    params = initial()
    for _ in STEPS:
        params = jax.tree_util.tree_map(
            lambda p, g: p - g, params, jax.grad(loss_of)(params, batch(0))
        )
    average = jax.tree_util.tree_map(lambda p: p + FAULTY, params)
    show(average)


def average_on_the_host():
    class Trainer:
        def close(self):
            pass

    trainer = Trainer()
    trainer.params = initial()
    for _ in STEPS:
        (grads,) = jax.grad(loss_of, argnums=range(1))(trainer.params, batch(0))
        trainer.params = jax.tree_util.tree_map(lambda p, g: p - g, trainer.params, grads)
    trainer.average = jax.tree_util.tree_map(lambda p: np.asarray(p) + FAULTY, trainer.params)


def statistics_touched_between_steps():
    @jax.jit
    def train_step(params, statistics, x):
        grads = jax.grad(loss_of)(params, batch(0))
        params = jax.tree_util.tree_map(lambda p, g: p - g, params, grads)
        return params, {"mean": statistics["mean"] + x.mean(0)}

    params, statistics = initial(), {"mean": jnp.zeros(4)}
    for step in STEPS:
        params, statistics = train_step(params, statistics, batch(step))
        statistics = jax.tree_util.tree_map(lambda value: value / 2, statistics)


def linen():
    import flax.linen as nn
    from flax.training import train_state

    class Net(nn.Module):
        @nn.compact
        def __call__(self, x):
            return nn.Dense(1)(nn.BatchNorm(use_running_average=False)(nn.Dense(8)(x)))

    class State(train_state.TrainState):
        batch_stats: dict

    @jax.jit
    def train_step(state, x):
        def loss(params):
            variables = {"params": params, "batch_stats": state.batch_stats}
            y, changed = state.apply_fn(variables, x, mutable=["batch_stats"])
            return jnp.mean((y - x[:, :1]) ** 2), changed

        (value, changed), grads = jax.value_and_grad(loss, has_aux=True)(state.params)
        return state.apply_gradients(grads=grads, **changed), {"loss": value}

    state = State.create(
        apply_fn=Net().apply, tx=optax.adam(0.1), **Net().init(jax.random.PRNGKey(0), batch(0))
    )
    for step in STEPS:
        state, _ = train_step(state, batch(step))
    show(state.params)


def with_nnx(compile_step):
    from flax import nnx

    class Net(nnx.Module):
        def __init__(self, rngs):
            self.linear = nnx.Linear(4, 8, rngs=rngs)
            self.norm = nnx.BatchNorm(8, rngs=rngs)
            self.dropout = nnx.Dropout(0.1, rngs=rngs)

    def loss(model, x):
        return jnp.mean(jnp.tanh(model.dropout(model.norm(model.linear(x))) - x[:, :1]) ** 2)

    def train_step(model, optimizer, x):
        value, grads = nnx.value_and_grad(loss)(model, x)
        optimizer.update(model, grads)
        return value

    model = Net(nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, optax.adam(0.1), wrt=nnx.Param)
    run = nnx.jit(train_step) if compile_step else train_step
    for step in STEPS:
        run(model, optimizer, batch(step))
    show(nnx.state(model, nnx.Param))


def nnx_jitted():
    with_nnx(compile_step=True)


def nnx_eager():
    with_nnx(compile_step=False)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
