//! Reading a placed link.
