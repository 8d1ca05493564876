fuselab_module(reference_common USES fuselab_tensor fmt::fmt)
