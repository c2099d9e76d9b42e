"""Logistic-LNCA (Liao and others 2016)."""
