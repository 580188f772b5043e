"""The collector as a service: the API, the page, and the protocols of other tools."""
