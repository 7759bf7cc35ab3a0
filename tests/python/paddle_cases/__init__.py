"""Small Paddle models, by family. A case is a function, whose parameters name its inputs in INPUTS.
They are written under either Paddle."""
