# What traindiff knows of each framework, by the name of its generator or of its module. The program
# has this file compiled in, and `tools/dev format` copies the agent's part into a Python module.
#
#   title             what reports call it
#   module            its import name
#   adapter           its folder in python/traindiff/frameworks
#   packages          they belong to it, so their code is never the user's, wherever it lies
#   seeding           for each module, the functions that take a seed
#   seed_fix          how to seed its global generator, if it has one
#   restore_fix       how to carry that generator over a resume
#   entropy_sources   how the agent's names for its unseeded generators start
#   entropy_fix       how to seed those
#   makes_weights     initial weights are usually drawn from its global generator
#   running_variance  how its batch normalisation keeps the variance: biased or unbiased

torch:
  title: PyTorch
  module: torch
  adapter: pytorch
  packages: [torch]
  seeding: {torch: [manual_seed]}
  seed_fix: torch.manual_seed(0)
  restore_fix: "torch.get_rng_state() and torch.set_rng_state(...)  # save it, and restore it last of all"
  entropy_sources: torch
  entropy_fix: "torch.manual_seed(0)  # in place of seed()"
  makes_weights: true
  running_variance: unbiased

jax:
  title: JAX
  module: jax
  adapter: jax
  packages: [jax, jaxlib, optax]
  seeding: {jax.random: [key, PRNGKey]}
  running_variance: biased

equinox:
  title: Equinox
  module: equinox
  adapter: equinox
  packages: [equinox]
  running_variance: biased

tensorflow:
  title: TensorFlow
  module: tensorflow
  adapter: tensorflow
  packages: [tensorflow]
  seed_fix: tf.random.set_seed(0)
  restore_fix: draw from a tf.random.Generator and put it in the checkpoint, or reseed at each step
  makes_weights: true
  running_variance: biased

keras:
  title: Keras
  module: keras
  adapter: keras
  packages: [keras]
  running_variance: biased

numpy:
  title: NumPy
  module: numpy
  packages: [numpy]
  seeding: {numpy.random: [seed, default_rng]}
  seed_fix: np.random.seed(0)
  restore_fix: "np.random.get_state() and np.random.set_state(...)  # save it, and restore it last of all"
  entropy_sources: numpy
  entropy_fix: "np.random.default_rng(0)  # a seed, in place of None"

numba:
  title: numba
  entropy_sources: numba
  entropy_fix: "numba.njit(lambda: np.random.seed(0))()  # compiled code has a generator of its own"

python:
  title: Python
  seeding: {random: [seed]}
  seed_fix: random.seed(0)
  restore_fix: "random.getstate() and random.setstate(...)  # save it, and restore it last of all"
  entropy_sources: random
  entropy_fix: "random.Random(0)  # a seed, in place of None"

flax:
  title: Flax
  module: flax
  adapter: flax
  packages: [flax]
  running_variance: biased

sklearn:
  title: scikit-learn
  module: sklearn.base
  adapter: sklearn
  packages: [sklearn]

xgboost:
  title: XGBoost
  module: xgboost
  adapter: xgboost
  packages: [xgboost]

lightgbm:
  title: LightGBM
  module: lightgbm
  adapter: lightgbm
  packages: [lightgbm]

onnxruntime:
  title: ONNX Runtime
  module: onnxruntime
  adapter: onnxruntime
  packages: [onnxruntime]
