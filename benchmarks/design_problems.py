"""Two constrained problems of engineering design, as jobs, each with its best known value."""

_THICKNESS = {"low": 0.0625, "high": 6.1875, "step": 0.0625}
VESSEL = {
    "objective": {"formula": "0.6224*s*R*L + 1.7781*h*R**2 + 3.1661*s**2*L + 19.84*s**2*R"},
    "variables": {"s": _THICKNESS, "h": _THICKNESS, "R": [10, 200], "L": [10, 200]},
    "constraints": ["s >= 0.0193*R", "h >= 0.00954*R", "pi*R**2*L + 4/3*pi*R**3 >= 1296000"],
}
SPRING = {
    "objective": {"formula": "(N+2)*D*d**2"},
    "variables": {"d": [0.05, 2], "D": [0.25, 1.3], "N": [2, 15]},
    "constraints": [
        "D**3*N >= 71785*d**4",
        "140.45*d >= D**2*N",
        "D + d <= 1.5",
        "(4*D**2 - d*D)/(12566*(D*d**3 - d**4)) + 1/(5108*d**2) <= 1",
    ],
}
DESIGNS = {"pressure vessel": (VESSEL, 6059.714335), "spring": (SPRING, 0.01266523279)}
