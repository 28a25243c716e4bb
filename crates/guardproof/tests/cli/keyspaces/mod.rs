//! Tests of keyspaces.
