"""The agent: drives a Wi-Fi radio and records what it hears, once a second.

Nothing is imported here, so that ``agent --help`` stays quick. From Python, start at
:func:`agent.radios.open_radio` and :class:`agent.recording.Recording`.
"""
