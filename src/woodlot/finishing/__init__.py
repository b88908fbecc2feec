"""What is learnt or checked once the trees are grown."""
