"""Each job of the library, timed beside its fastest peer."""
