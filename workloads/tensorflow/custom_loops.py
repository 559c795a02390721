"""Unseeded TensorFlow loops of five updates each: `custom_loops.py NAME...`."""

import sys

import keras
import tensorflow as tf
from tensorflow.python.framework import config


def batches(count=5):
    return tf.data.Dataset.from_tensor_slices(tf.random.normal((16 * count, 8))).batch(16)


def with_optimizer(compiled):
    model = keras.Sequential([keras.layers.Dense(16, activation="tanh"), keras.layers.Dense(1)])
    optimizer = keras.optimizers.Adam()

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x, training=True) - x[:, :1]) ** 2)
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        return loss

    step = compiled(step)
    for x in batches():
        print(float(step(x)).hex())


def eager():
    with_optimizer(lambda step: step)


def function():
    with_optimizer(tf.function)


def xla():
    with_optimizer(tf.function(jit_compile=True))


class Line(tf.Module):
    def __init__(self):
        self.weight = tf.Variable(tf.random.normal((8, 1)))
        self.bias = tf.Variable(0.0)


def manual(compiled=lambda step: step):
    line = Line()

    @compiled
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((x @ line.weight + line.bias - x[:, :1]) ** 2)
        for variable, gradient in zip(line.variables, tape.gradient(loss, line.variables)):
            variable.assign_sub(0.1 * gradient)
        return loss

    for x in batches():
        print(float(step(x)).hex())


def manual_function():
    manual(tf.function)


def accumulated():
    weight = tf.Variable(tf.random.normal((8, 1)))
    optimizer = keras.optimizers.SGD(momentum=0.9)

    @tf.function
    def gradient_for(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((x @ weight - x[:, :1]) ** 2)
        return loss, tape.gradient(loss, weight)

    for x in batches():
        halves = [gradient_for(half)[1] for half in (x[:8], x[8:])]
        optimizer.apply([sum(halves)], [weight])


print("determinism", config.is_op_determinism_enabled())
for name in sys.argv[1:]:
    globals()[name]()
