"""LC-FT's codebook and GainRouter, shared by training and every backend. Only `config` is free of torch."""
