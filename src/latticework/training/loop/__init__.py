"""What our `Trainer` adds to the stock loop: a time budget, Muon, the order of examples, a progress bar."""
