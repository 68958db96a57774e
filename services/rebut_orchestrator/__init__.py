"""The debate, as a pure state machine with a thin shell."""
