from undaunted._agent.stream import HOLDS, Hold

__all__ = ["HOLDS", "Hold"]
