"""The close of a period: gather, prepare, plan and post. Start reading at `run`."""
