ARGUMENTS_image := $(EXAMPLES)/guests/image.o
