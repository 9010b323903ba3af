"""Stands in for an unreliable simulator: python3 beam.py INPUT --material NAME."""

import json
import os
import signal
import sys
import time

STIFFNESS_AND_DENSITY = {"steel": (210e9, 7850), "aluminium": (70e9, 2700)}

with open(sys.argv[1]) as lines:  # noqa: PTH123
    beam = {name.strip(): float(value) for name, value in (line.split("=") for line in lines)}
stiffness, density = STIFFNESS_AND_DENSITY[sys.argv[3]]
width, height, length = beam["width"], beam["height"], beam["length"]

print("meshing")
if width > 0.09 and height > 0.15:
    time.sleep(3600)
if height > 6 * width:
    print("mesh is degenerate", file=sys.stderr)
    os.kill(os.getpid(), signal.SIGKILL)
if height < 0.03:
    print("solver did not converge")
    sys.exit(0)

deflection = 4 * beam["load"] * length**3 / (stiffness * width * height**3)
mass = density * width * height * length
print(json.dumps({"fun": mass, "constraints": {"deflection": deflection - 0.005}}))
