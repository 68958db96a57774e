"""Tells people when a run waits, delivers or fails. It only subscribes to the events, as any tool may."""
