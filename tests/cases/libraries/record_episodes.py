"""Evaluate a random policy on a small grid game and record a video of each episode."""

import tempfile
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import RecordVideo


class Walk(gym.Env):
    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 10}
    render_mode = "rgb_array"
    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Discrete(160)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = 80, 0
        return self.place, {}

    def step(self, action):
        self.place += 2 * int(action) - 1
        self.steps += 1
        return self.place, float(action), False, self.steps >= 32, {}

    def render(self):
        frame = np.full((240, 320, 3), 240, dtype=np.uint8)
        frame[60:68, self.place : self.place + 8] = 0
        return frame


def main():
    with tempfile.TemporaryDirectory() as folder:
        env = RecordVideo(Walk(), f"{folder}/videos", episode_trigger=lambda episode: True)
        score = 0.0
        for episode in range(42):
            env.reset(seed=episode)
            done = False
            while not done:
                _, reward, _, done, _ = env.step(env.action_space.sample())
                score += reward
        env.close()
    print(score)


main()
