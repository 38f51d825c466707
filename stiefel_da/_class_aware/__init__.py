"""ClassAwareProjection, which makes its own pseudo-labels for the class-aware cost."""
