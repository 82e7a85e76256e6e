"""Comparing what the release gave with what today's code gives. Additions are allowed."""


def changes(then, now, where=""):
    """One line for each value that is gone or different. A dictionary may gain keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        gone = [f"{where}/{key}: is gone" for key in then if key not in now]
        pairs = {key: (then[key], now[key]) for key in then if key in now}
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        gone, pairs = [], dict(enumerate(zip(then, now, strict=True)))
    else:
        return [] if then == now else [f"{where}: was {then!r}, is {now!r}"]
    return gone + [line for key, pair in pairs.items() for line in changes(*pair, f"{where}/{key}")]


def newly_required(then, now):
    """Of callables by name, the added parameters that an old call would lack."""
    return [
        f"{name}: {key}"
        for name in then.keys() & now.keys()
        for key, added in now[name].items()
        if key not in then[name] and isinstance(added, dict) and added["required"]
    ]
