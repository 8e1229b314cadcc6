"""Records which statements a run executes and which values it sees, as Python source."""
