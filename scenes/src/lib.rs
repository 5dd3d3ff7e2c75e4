//! Seeded program generators and a reference interpreter.
