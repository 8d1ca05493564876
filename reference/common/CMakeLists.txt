# Workers link the reference, and may need no library of this machine.
fuselab_module(reference_common USES fuselab_tensor PRIVATE fmt::fmt-header-only)
