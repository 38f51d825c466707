"""What the solvers need from a manifold. Each family of manifolds has a file."""
