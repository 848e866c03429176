"""Checks a capture beyond the recipe's examples: guards, frozen values and generated inputs."""
