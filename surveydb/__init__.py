"""What the agent and the collector share: scan records, their JSON form and the survey file.

Nothing is imported here, so that a command pays only for the modules that it uses.
"""
