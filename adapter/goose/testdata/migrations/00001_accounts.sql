-- +goose Up
create table accounts (id int primary key, balance bigint not null);
