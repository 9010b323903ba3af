"""Stands in for a thermal simulator: python3 heat_sink.py FINS HEIGHT THICKNESS, in millimetres."""

import math
import sys
import time

SIDE, BASE = 0.1, 0.003  # metres
CONDUCTIVITY, DENSITY = 200, 2700  # of aluminium
WATTS, AIR = 80, 25

fins, height, thickness = int(sys.argv[1]), float(sys.argv[2]) / 1000, float(sys.argv[3]) / 1000
gap = (SIDE - fins * thickness) / (fins - 1)
if gap <= 0:
    sys.exit("the fins overlap")
time.sleep(0.05)

transfer = 25 * math.tanh(gap / 0.004) ** 2  # a narrow gap chokes the air
slenderness = height * math.sqrt(2 * transfer / (CONDUCTIVITY * thickness))
area = fins * 2 * height * SIDE * math.tanh(slenderness) / slenderness + (fins - 1) * gap * SIDE

print(f"temperature = {AIR + WATTS / (transfer * area):.6g} C")
print(f"mass = {1000 * DENSITY * SIDE * (BASE * SIDE + fins * height * thickness):.6g} g")
