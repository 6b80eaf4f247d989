"""Stands in for an external simulator: it reads `input.json` and writes `output.json`.

A quarter of a car rolls over a 5 cm step. Units are kg, m and s.
"""

import json
from pathlib import Path

BODY, WHEEL, STEP, DURATION, INTERVAL = 300, 40, 0.05, 2.0, 2e-4


def simulate(spring, damper, tyre):
    body = wheel = body_speed = wheel_speed = squares = grip_squares = travel = 0.0
    for _ in range(round(DURATION / INTERVAL)):
        strut = spring * (wheel - body) + damper * (wheel_speed - body_speed)
        contact = tyre * (STEP - wheel)
        body_speed += INTERVAL * strut / BODY
        wheel_speed += INTERVAL * (contact - strut) / WHEEL
        body, wheel = body + INTERVAL * body_speed, wheel + INTERVAL * wheel_speed
        squares += (strut / BODY) ** 2 * INTERVAL / DURATION
        grip_squares += contact**2 * INTERVAL / DURATION
        travel = max(travel, abs(wheel - body))
    return {"acceleration": squares**0.5, "load_swing": grip_squares**0.5, "travel": travel}


if __name__ == "__main__":
    given = json.loads(Path("input.json").read_text())
    Path("output.json").write_text(json.dumps(simulate(**given)))
