long value = 9;
