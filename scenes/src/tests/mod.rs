mod operations;
mod programs;
mod runs;
mod scenes;
