// Apart from the session, so that a test program may have a main() of its own.

int run_tests(int argc, char** argv);

int main(int argc, char** argv) { return run_tests(argc, argv); }
