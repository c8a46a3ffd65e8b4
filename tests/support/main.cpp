#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  setenv("CUBIST_VERIFY", "1", /*overwrite=*/0);
  setenv("CUBIST_CACHE_SIZE", "0", /*overwrite=*/1);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
