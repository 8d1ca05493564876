fuselab_module(host USES fuselab_reference_common fmt::fmt)
