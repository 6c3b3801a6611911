"""Which event streams hold what."""


def is_analytics(stream: str) -> bool:
    return "analytic" in stream.lower()


def is_in_app_network(stream: str) -> bool:
    return "network" in stream.lower()
