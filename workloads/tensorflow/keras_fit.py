"""An ordinary, unseeded `fit`, for any backend. NUDGE=1 edits a weight after the third step."""

import os

import keras
import numpy as np

x = np.random.default_rng(0).normal(size=(64, 8)).astype("float32")
model = keras.Sequential(
    [
        keras.Input((8,)),
        keras.layers.Dense(16, activation="relu"),
        keras.layers.BatchNormalization(),
        keras.layers.Dropout(0.1),
        keras.layers.Dense(1),
    ]
)
model.compile(optimizer="adam", loss="mse", metrics=["mae"])
model.fit(x[:48], x[:48, :1], batch_size=16, validation_data=(x[48:], x[48:, :1]), verbose=0)
if os.environ.get("NUDGE"):
    model.layers[-1].bias.assign_add([0.5])
model.fit(x[:48], x[:48, :1], batch_size=16, epochs=2, verbose=0)
print("sum", sum(float(np.sum(weights)) for weights in model.get_weights()).hex())
