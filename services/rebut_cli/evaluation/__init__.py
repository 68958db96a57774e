"""`rebut eval`: whether debate pays, measured on your own tasks."""
