"""What plays a role: a model in Rebut's tool loop, a recording, or a program with tools of its own."""
