class Script:
    """What a tool does on each run, the last for ever: raise an exception, call a function or return a value."""

    def __init__(self, *steps):
        self.steps = steps
        self.runs = 0

    def __call__(self, *_):
        step = self.steps[min(self.runs, len(self.steps) - 1)]
        self.runs += 1
        if isinstance(step, Exception):
            raise step
        return step() if callable(step) else step

    def function(self, name):
        def function(cents: int):
            """Does as its script says."""
            return self()

        function.__name__ = name
        return function
