"""Lead a surveyor through a building: from point to point, or along a path."""
