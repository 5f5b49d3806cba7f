"""The engine that runs tasks on a Ray cluster. Only a run that asks for it imports this package."""

from holdback.runtime.ray.engine import RayEngine

__all__ = ["RayEngine"]
