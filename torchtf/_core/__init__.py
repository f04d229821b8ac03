"""What every op shares: conversion, dtypes, axes and shapes, errors."""
