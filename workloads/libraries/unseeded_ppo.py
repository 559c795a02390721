"""stable-baselines3's PPO with no seed, and with its environments in worker processes."""

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

if __name__ == "__main__":
    worlds = make_vec_env("CartPole-v1", n_envs=2, vec_env_cls=SubprocVecEnv)
    model = PPO("MlpPolicy", worlds, n_steps=64, batch_size=32, n_epochs=2, device="cpu")
    model.learn(384)
    model.save("policy")
    worlds.close()
