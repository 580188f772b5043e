"""From an algorithm's weights to a fix with a radius and a status; the radio map and its file.

Start at :meth:`collector.maps.locator.Locator.locate`, which names each stage.
"""
