"""Prints the best way to run a model here: python3 choose.py model.onnx [variant.onnx ...]"""

import sys

import accel_probe

try:
    choice = accel_probe.choose(sys.argv[1:] or "@resnet50")
except accel_probe.Error as error:
    sys.exit(f"{error.code}: {error}")
print(choice)
print(choice.api, choice.index, choice.precision, choice.threads, choice.settings)
