"""Images, label formats, data sets and transforms. `images` and `formats` import no mm* package."""
